// Everything that the page knows comes through the same tools that scripts and assistants call.

const offered = new URLSearchParams(location.hash.slice(1)).get("token") ?? new URLSearchParams(location.search).get("token");
if (offered) {
  signIn(offered);
  history.replaceState(null, "", "/");
}

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export function signIn(token) {
  localStorage.token = token.trim();
}

async function post(path, body) {
  const response = await fetch(path, { method: "POST", body, headers: { authorization: `Bearer ${localStorage.token}` } });
  const answer = await response.json();
  if (!response.ok) throw new Refusal(answer.error, response.status);
  return answer;
}

export const call = (tool, given = {}) => post(`/api/tools/${tool}`, JSON.stringify(given));

export const upload = async file => (await post(`/api/uploads?name=${encodeURIComponent(file.name)}`, file)).path;

/** Starts a long tool, and gives the id of its run or mission once there is one. */
export async function start(tool, given) {
  let job = await post(`/api/tools/${tool}?wait=0`, JSON.stringify(given));
  while (job.status === "running" && !job.subject) job = await call("get_job", { job_id: job.job_id, wait_seconds: 0.3 });
  if (!job.subject) throw new Error(job.error || "It ended before it began.");
  return job.subject;
}

export function follow(onEvent, onConnection, after = "") {
  const address = `${location.origin.replace("http", "ws")}/ws/events?${new URLSearchParams({ token: localStorage.token, after })}`;
  const socket = new WebSocket(address);
  socket.onopen = () => onConnection(true);
  socket.onmessage = ({ data }) => {
    const envelope = JSON.parse(data);
    after = envelope.seq ?? envelope.payload.seq ?? after;
    if (envelope.channel !== "control") onEvent(envelope);
  };
  socket.onclose = () => {
    onConnection(false);
    setTimeout(follow, 2000, onEvent, onConnection, after);
  };
}
