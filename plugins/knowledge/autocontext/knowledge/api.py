from autocontext.knowledge.bundle import Bundle, Evidence, Task
from autocontext.knowledge.loading import is_bundle_path, load
from autocontext.knowledge.prompts import INSTRUCTION, MAX_PROMPT_BYTES, Prompt, component_context
from autocontext.knowledge.rendering import CHOICES, NEAREST_EXAMPLES, OUTPUT_SCHEMA, Renderer
from autocontext.knowledge.shelf import STAND_IN, Shelf
from autocontext.knowledge.views import is_static, playbook, static_prompt

__all__ = [
    "CHOICES",
    "INSTRUCTION",
    "MAX_PROMPT_BYTES",
    "NEAREST_EXAMPLES",
    "OUTPUT_SCHEMA",
    "STAND_IN",
    "Bundle",
    "Evidence",
    "Prompt",
    "Renderer",
    "Shelf",
    "Task",
    "component_context",
    "is_bundle_path",
    "is_static",
    "load",
    "playbook",
    "static_prompt",
]
