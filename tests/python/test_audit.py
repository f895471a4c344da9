"""`throttlelab audit`, with no file and no flags, on programs whose faults are known."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
EXAMPLES = Path(__file__).parent.parent / "sdk" / "programs"
THROTTLELAB = Path(sys.executable).with_name("throttlelab")

CORRECT = [*sorted((PROGRAMS / "correct").glob("*.py")), *sorted(EXAMPLES.glob("well_behaved.*"))]
CORRECT += [EXAMPLES / "standard_library.py"]

# What each must be found to do, and words that its advice must have.
FAULTY = {
    "endless_server_errors": ("too_many_attempts", "set number"),
    "fan_out": ("lost_requests", "semaphore"),
    "fifty_retries": ("too_many_attempts", "set number"),
    "ignores_hint": ("early_retries", "retry-after"),
    "langchain_with_retry": ("nested_retries", "remove with_retry"),
    "langchain_with_retry_alone": ("early_retries", "AzureChatOpenAI(max_retries=4)"),
    "litellm_num_retries": ("nested_retries", "max_retries=4 in place of num_retries"),
    "llama_index_defaults": ("nested_retries", "max_retries=0 and openai_client"),
    "nested_layers": ("nested_retries", "Remove any loop"),
    "never_retries": ("unrecovered", "max_retries=4"),
    "no_backoff": ("no_backoff", "twice as long"),
    "pydantic_ai_in_a_loop": ("nested_retries", "AzureProvider(openai_client="),
    "retries_every_error": ("bad_request_retries", "Retry only"),
    "second_step": ("nested_retries", "Remove any loop"),
    "stamped_layers": ("nested_retries", "Remove any loop"),
    "unnumbered_layers": ("nested_retries", "one layer"),
    "wrong_unit": ("late_retries", "milliseconds"),
}
EVERY_FAULTY = sorted((PROGRAMS / "faulty").glob("*.py"))
EVERY_FAULTY += [it for it in sorted(EXAMPLES.glob("*.*")) if it not in CORRECT]


def audit(folder, program, *flags):
    interpreter = "node" if program.suffix == ".js" else sys.executable
    command = [THROTTLELAB, "audit", "--json", "--out", folder / "out", *flags]
    done = subprocess.run([*command, "--", interpreter, program], capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return done.returncode, json.loads(done.stdout)


@pytest.mark.parametrize("program", CORRECT, ids=lambda it: it.name)
def test_a_correct_program_passes(tmp_path, program):
    code, summary = audit(tmp_path, program)
    assert (code, [it for it in summary["findings"] if it["fails"]]) == (0, [])
    # The Node SDK sleeps on an oversized request, and urllib does not number its retries.
    untested = {"well_behaved.js": ["oversized_retries"], "standard_library.py": ["nested_retries"]}
    assert [it["figure"] for it in summary["not_tested"]] == untested.get(program.name, [])


@pytest.mark.parametrize("program", EVERY_FAULTY, ids=lambda it: it.name)
def test_a_faulty_program_fails_for_its_fault(tmp_path, program):
    figure, advice = FAULTY[program.stem]
    code, summary = audit(tmp_path, program)
    fixes = {it["figure"]: it["fix"] for it in summary["findings"] if it["fails"]}
    assert code == 1
    assert advice in fixes[figure]


def test_azure_ai_inference_trusts_the_certificate(tmp_path):
    program = tmp_path / "inference.py"
    program.write_text(
        "import os\n"
        "from azure.ai.inference import ChatCompletionsClient\n"
        "from azure.core.credentials import AzureKeyCredential\n"
        "url = os.environ['AZURE_OPENAI_ENDPOINT'] + '/models'\n"
        "client = ChatCompletionsClient(url, AzureKeyCredential('any'))\n"
        "client.complete(model='chat', messages=[{'role': 'user', 'content': 'Hello'}])\n"
    )
    _, summary = audit(tmp_path, program, "--tls", "--refuse=1")
    assert (summary["attempts"], summary["succeeded"]) == (2, 1)
