from autocontext.knowledge.archive import Archive, Entry, Heirloom
from autocontext.knowledge.bundle import Bundle, Evidence, Task
from autocontext.knowledge.library import TRIAL, Library, checked_name
from autocontext.knowledge.loading import is_bundle_path, load
from autocontext.knowledge.originals import Original, sentences
from autocontext.knowledge.packages import Package, skill_of
from autocontext.knowledge.playbooks import Playbook, lesson_item
from autocontext.knowledge.prompts import INSTRUCTION, MAX_PROMPT_BYTES, Prompt, component_context
from autocontext.knowledge.rendering import (
    CHOICES,
    CONVERSATION,
    NEAREST_BY,
    NEAREST_EXAMPLES,
    NEAREST_LESSONS,
    OUTPUT_SCHEMA,
    TRAINED,
    Renderer,
)
from autocontext.knowledge.shelf import BUNDLE_FILE, PROMPT_FILE, STAND_IN, Shelf
from autocontext.knowledge.template import has_placeholders
from autocontext.knowledge.views import ANSWER, STRATEGY, changed_lines, fenced, is_static, playbook, static_prompt

__all__ = [
    "ANSWER",
    "BUNDLE_FILE",
    "CHOICES",
    "CONVERSATION",
    "INSTRUCTION",
    "MAX_PROMPT_BYTES",
    "NEAREST_BY",
    "NEAREST_EXAMPLES",
    "NEAREST_LESSONS",
    "OUTPUT_SCHEMA",
    "PROMPT_FILE",
    "STAND_IN",
    "STRATEGY",
    "TRAINED",
    "TRIAL",
    "Archive",
    "Bundle",
    "Entry",
    "Evidence",
    "Heirloom",
    "Library",
    "Original",
    "Package",
    "Playbook",
    "Prompt",
    "Renderer",
    "Shelf",
    "Task",
    "changed_lines",
    "checked_name",
    "component_context",
    "fenced",
    "has_placeholders",
    "is_bundle_path",
    "is_static",
    "lesson_item",
    "load",
    "playbook",
    "sentences",
    "skill_of",
    "static_prompt",
]
