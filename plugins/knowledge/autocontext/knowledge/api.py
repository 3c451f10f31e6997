from autocontext.knowledge.bundle import Bundle, Evidence, Task
from autocontext.knowledge.loading import is_bundle_path, load
from autocontext.knowledge.prompts import INSTRUCTION, MAX_PROMPT_BYTES, Prompt, component_context
from autocontext.knowledge.rendering import (
    CHOICES,
    CONVERSATION,
    NEAREST_BY,
    NEAREST_EXAMPLES,
    NEAREST_LESSONS,
    OUTPUT_SCHEMA,
    Renderer,
)
from autocontext.knowledge.shelf import STAND_IN, Shelf
from autocontext.knowledge.template import has_placeholders
from autocontext.knowledge.views import is_static, playbook, static_prompt

__all__ = [
    "CHOICES",
    "CONVERSATION",
    "INSTRUCTION",
    "MAX_PROMPT_BYTES",
    "NEAREST_BY",
    "NEAREST_EXAMPLES",
    "NEAREST_LESSONS",
    "OUTPUT_SCHEMA",
    "STAND_IN",
    "Bundle",
    "Evidence",
    "Prompt",
    "Renderer",
    "Shelf",
    "Task",
    "component_context",
    "has_placeholders",
    "is_bundle_path",
    "is_static",
    "load",
    "playbook",
    "static_prompt",
]
