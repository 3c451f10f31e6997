import subprocess
from pathlib import Path

import pytest

from autocontext.calls import create_provider
from autocontext.errors import ProviderError, RejectedError
from tests.backends.contract import Contract, Subject


@pytest.mark.slow
def test_in_an_environment_of_its_own():
    done = subprocess.run([Path(__file__).parents[2] / "scripts/test-transformers"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.isolated
class TestTransformers(Contract):
    @pytest.fixture
    def subject(self, kit):
        with create_provider("transformers") as client:
            yield Subject(client, lacks=frozenset(("tools", "images", "schemas")))


@pytest.mark.isolated
def test_an_adapter_changes_a_model_that_has_no_chat_template(kit):
    import peft
    import torch
    from transformers import AutoModelForCausalLM

    base = "distilbert/distilgpt2"
    torch.manual_seed(0)
    settings = peft.LoraConfig(target_modules=["c_attn"], fan_in_fan_out=True, init_lora_weights=False, lora_alpha=256)
    peft.get_peft_model(AutoModelForCausalLM.from_pretrained(base), settings).save_pretrained("adapter")
    plain, adapted = (create_provider("transformers", model=name) for name in (base, "adapter"))
    assert plain.complete("Hello", max_tokens=8).text != adapted.complete("Hello", max_tokens=8).text
    with pytest.raises(RejectedError, match="takes 1,024"):
        plain.complete("word " * 2000)


@pytest.mark.isolated
def test_a_folder_without_a_model_is_a_clear_error(kit):
    with pytest.raises(ProviderError, match="Cannot load"):
        create_provider("transformers", model=str(kit.folder)).complete("Hello")
