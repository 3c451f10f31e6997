"""The user's own command: the prompt on stdin, and the reply on stdout."""

from pathlib import Path

from autocontext.clis.agent import AgentProgram, Answer, Launch, prompt_of
from autocontext.errors import CallError
from autocontext.models import Reply, Request


class Command(AgentProgram):
    program = ""
    install = "Set AUTOCONTEXT_AGENT_COMMAND, or `command` in a preset."

    def usual_command(self, model: str) -> str:
        return self.environ.get("AUTOCONTEXT_AGENT_COMMAND", "")

    def command(self, model: str = "") -> list[str]:
        """A script that it names is found from where the user is, not from where it runs."""
        program, *arguments = super().command()
        return [program, *(str(Path(word).absolute()) if _is_file(word) else word for word in arguments)]

    async def converse(self, request: Request, answer: Answer) -> None:
        async with self.running(request, Launch([], "", {"AUTOCONTEXT_MODEL": request.model})) as process:
            process.write(prompt_of(request, with_system=True), last=True)
            while line := await process.line():
                answer.say(line)
            ended = await process.stop()
        if ended.status or ended.exceeded:
            raise CallError(str(self.died(ended)), billable=True)
        answer.reply = Reply(answer.text.strip())

    async def logged_in(self) -> bool:
        return True


def _is_file(word: str) -> bool:
    return len(word) < 200 and Path(word).is_file()
