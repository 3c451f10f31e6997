"""Spans by OpenTelemetry's conventions for agents. They hold no message, and do nothing without an exporter."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import trace

_tracer = trace.get_tracer("autoctx")
_SUBJECTS = {
    "invoke_agent": "agent.name",
    "chat": "request.model",
    "execute_tool": "tool.name",
    "invoke_workflow": "workflow.name",
}


@contextmanager
def span(operation: str, subject: str) -> Iterator[trace.Span]:
    attributes = {"gen_ai.operation.name": operation, f"gen_ai.{_SUBJECTS[operation]}": subject}
    name = f"{operation} {subject}"
    with _tracer.start_as_current_span(
        name, attributes=attributes, record_exception=False, set_status_on_exception=False
    ) as opened:
        try:
            yield opened
        except Exception as error:
            # Its kind alone, since its text may quote a message.
            fail(opened, type(error).__name__)
            raise


def fail(opened: trace.Span, kind: str) -> None:
    opened.set_attribute("error.type", kind)
    opened.set_status(trace.StatusCode.ERROR)
