// Drives a gateway with the official JavaScript clients, and prints what they got: clients.cjs agui|a2a URL TOKEN
const [protocol, url, token] = process.argv.slice(2);
const headers = { authorization: `Bearer ${token}` };

async function agui() {
  const { HttpAgent } = require("@ag-ui/client");
  const agent = new HttpAgent({ url: `${url}/agui/run`, headers, initialState: { step: 1 } });
  const tools = [{ name: "confirm", description: "Asks the user.", parameters: { type: "object" } }];
  const outcomes = [];
  const run = (more) => agent.runAgent({ tools, ...more }, { onRunFinishedEvent: ({ event }) => void outcomes.push(event.outcome) });

  agent.addMessage({ id: "1", role: "user", content: "Refund me." });
  await run();
  agent.addMessage({ id: "2", role: "tool", toolCallId: outcomes[0].pendingToolCallIds[0], content: "Yes." });
  await run();
  await run({ resume: [{ interruptId: outcomes[1].interrupts[0].id, status: "resolved", payload: { approved: true } }] });
  const said = agent.messages.filter((one) => one.role !== "activity" && one.content).map((one) => one.content);
  return { state: agent.state, outcomes: outcomes.map((one) => one.type), said };
}

async function a2a() {
  const { SendMessageRequest, TaskState } = require("@a2a-js/sdk");
  const { ClientFactory } = require("@a2a-js/sdk/client");
  const client = await new ClientFactory().createFromUrl(url);
  const options = { serviceParameters: headers };
  const asking = (text, contextId, configuration) =>
    SendMessageRequest.fromJSON({ message: { messageId: text, contextId, role: "ROLE_USER", parts: [{ text }] }, configuration });

  const task = await client.sendMessage(asking("First."), options);
  const pieces = [];
  for await (const { payload } of client.sendMessageStream(asking("And the second.", task.contextId), options)) {
    if (payload.$case === "artifactUpdate") pieces.push(payload.value.artifact.parts[0].content.value);
  }
  const slow = await client.sendMessage(asking("Linger.", undefined, { returnImmediately: true }), options);
  const stopped = await client.cancelTask({ id: slow.id }, options);
  return { whole: task.artifacts[0].parts[0].content.value, streamed: pieces.join(""), stopped: TaskState[stopped.status.state] };
}

({ agui, a2a })[protocol]().then((found) => console.log(JSON.stringify(found)));
