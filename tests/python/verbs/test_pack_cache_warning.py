"""A loader of packs warns of a Transformers model whose cache would join their documents."""

import subprocess
import sys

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
    print(case, *(f"{it.filename}: {it.message}" for it in told), sep="|")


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
    model.config.use_cache = False
    show("cache off", loader())
    model = transformers.BertModel(transformers.BertConfig(**sizes))
    show("encoder", loader())
    hr.fit(train, data={"train": loader()}, workers=1)
"""


def test_only_a_decoder_with_its_cache_is_warned_of_and_only_once(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(PROGRAM)
    done = subprocess.run(
        [sys.executable, program], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    cases = {case: told for case, *told in (it.split("|") for it in done.stdout.splitlines()[:6])}
    (warning,) = cases.pop("cache")
    assert warning.startswith(f"{program}: the rows are packed, and LlamaForCausalLM has use_cache")
    quiet = ["no model yet", "second epoch", "not packed", "cache off", "encoder"]
    assert cases == {case: [] for case in quiet}
    assert done.stderr.count("the rows are packed, and GPT2LMHeadModel has use_cache") == 1
