"""A loader of packs warns of a Transformers model that would join their documents."""

import subprocess
import sys

START = "this headrace Loader gives packed rows, and a"

# A process of its own has no models that other tests have left.
PROGRAM = """
import gc
import warnings

import pyarrow as pa
import torch
import transformers

import headrace as hr

texts = hr.from_arrow(pa.table({"input_ids": [[1, 2], [3, 4], [5, 6], [7, 8]]}))
packs = texts.pack("input_ids", 4)
sizes = dict(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, vocab_size=9)


def loader(dataset=packs):
    return hr.Loader(dataset, batch_size=1, output="torch")


def show(case, batches):
    gc.collect()
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        list(batches)
    print("case", case, *(f"{it.filename}: {it.message}" for it in told), sep="|")


def train(ctx):
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    ctx.attach(model=model, optimizer=optimizer)
    for batch in ctx.data["train"]:
        model(**batch, labels=batch["input_ids"]).loss.backward()
        ctx.step()


if __name__ == "__main__":
    early = loader()
    show("no model yet", early)
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes))
    show("cache", early)
    show("second epoch", early)
    show("not packed", loader(texts.pad("input_ids", 4)))
    show("only positions", loader(packs.select(["input_ids", "position_ids"])))
    model.config.get_text_config().use_cache = False
    shared = loader()
    show("cache off", shared)
    model = transformers.BloomForCausalLM(transformers.BloomConfig(**sizes, use_cache=False))
    show("later model", shared)
    parts = transformers.CLIPVisionConfig(**sizes), transformers.LlamaConfig(**sizes)
    config = transformers.LlavaConfig(vision_config=parts[0], text_config=parts[1])
    model = transformers.LlavaForConditionalGeneration(config)
    model.config.use_cache = False
    show("inner decoder", loader())
    model.config.get_text_config().use_cache = False
    show("inner cache off", loader())
    model = transformers.BertModel(transformers.BertConfig(**sizes))
    show("encoder", loader())
    hr.fit(train, data={"train": loader()}, workers=1)
"""


def test_only_a_decoder_that_would_join_documents_is_warned_of_and_only_once(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(PROGRAM)
    done = subprocess.run(
        [sys.executable, program], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    lines = (line.split("|") for line in done.stdout.splitlines() if line.startswith("case|"))
    cases = {case: told for _, case, *told in lines}
    for case, model, cause in [
        ("cache", "LlamaForCausalLM", "use_cache=True"),
        ("only positions", "LlamaForCausalLM", "use_cache=True"),
        ("later model", "BloomForCausalLM", "takes no position_ids"),
        ("inner decoder", "LlamaModel", "get_text_config().use_cache = False"),
    ]:
        (warning,) = cases.pop(case)
        assert warning.startswith(f"{program}: {START} {model} ")
        assert cause in warning
    quiet = ["no model yet", "second epoch", "not packed", "cache off", "inner cache off"]
    assert cases == {case: [] for case in [*quiet, "encoder"]}
    assert done.stderr.count(f"{START} GPT2LMHeadModel") == 1
