"""`tokenize` on chats: the template, and labels for the assistant's turns alone."""

from contextlib import nullcontext
from itertools import groupby

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tokenizers import Tokenizer

import headrace as hr
from passes import rows_of
from tiny_tokenizers import CHAT_TEMPLATE, of_transformers, tokenizer_json, write_lines


def chat_of(*contents):
    roles = ("user", "assistant")
    return [{"role": roles[i % 2], "content": content} for i, content in enumerate(contents)]


CHAT = chat_of("the heron?", "waits 🙂", "waits 🙂", "by the 河")
CHATS = [CHAT, [{"role": "system", "content": "a"}, *chat_of("über", "42", "and?")]] * 3


def each_message(user, assistant, ending=""):
    return (
        f"{{% for m in messages %}}{{% if m.role == 'assistant' %}}{assistant}{{% else %}}{user}"
        f"{{% endif %}}{{% endfor %}}{ending}"
    )


USER = "<|open|>user: {{ m.content }}<|close|>;"
PROMPT = "{% if add_generation_prompt %}<|open|>bot:{% endif %}"
CLOSED = ["waits 🙂<|close|>", "by the 河<|close|>"]

TEMPLATES = {
    "roles and ends": (CHAT_TEMPLATE, CLOSED),
    "instructions in brackets": (
        each_message("<s>[INST] {{ m.content }} [/INST]", " {{ m.content }} </s>"),
        [" waits 🙂 </s>", " by the 河 </s>"],
    ),
    "no prompt, but a header": (
        each_message(USER, "<|open|>bot:{{ m.content }}<|close|>;"),
        CLOSED,
    ),
    "a prompt that is always there": (
        each_message(USER, "<|open|>bot:{{ m.content }}<|close|>;", "<|open|>bot:"),
        CLOSED,
    ),
    "an end of the whole chat": (
        each_message(
            USER,
            "<|open|>bot:{{ m.content }}<|close|>;",
            "{% if add_generation_prompt %}<|open|>bot:{% else %}</s>{% endif %}",
        ),
        CLOSED,
    ),
    "another end for the last turn": (
        each_message(
            USER, "<|open|>bot:{{ m.content }}{{ '</s>' if loop.last else '<|close|>' }}", PROMPT
        ),
        [CLOSED[0], "by the 河</s>"],
    ),
    "reasoning in the last turn alone": (
        each_message(
            USER, "<|open|>bot:{{ '<think></think>' * loop.last }}{{ m.content }}<|close|>", PROMPT
        ),
        [CLOSED[0], "<think></think>" + CLOSED[1]],
    ),
    "a prompt that starts the reasoning": (
        each_message(
            USER,
            "<|open|>bot:</think>{{ m.content }}<|close|>",
            PROMPT.replace("bot:", "bot:<think>"),
        ),
        ["</think>" + turn for turn in CLOSED],
    ),
    "no token that closes a turn": (
        each_message("<|open|>user: {{ m.content }}", "<|open|>bot:{{ m.content }}", PROMPT),
        ["waits 🙂<|open|>", "by the 河"],
    ),
    "marks": (
        each_message(USER, "bot:{% generation %}{{ m.content }}<|close|>{% endgeneration %}<s>"),
        CLOSED,
    ),
    "marks that leave out the end": (
        each_message(USER, "bot:{% generation %}{{ m.content }}{% endgeneration %}<|close|>;"),
        CLOSED,
    ),
}


@pytest.fixture(scope="module")
def tokenizer():
    return of_transformers(chat_template=CHAT_TEMPLATE)


@pytest.fixture
def tokenized(tmp_path, tokenizer):
    def tokenize(chats, given=tokenizer, **options):
        path = write_lines(tmp_path / "chats.jsonl", [{"messages": chat} for chat in chats])
        return rows_of(hr.read_json(path).tokenize("messages", given, processes=0, **options))

    return tokenize


def turns_of(row, tokenizer):
    """The text of each run of labels."""
    assert all(it in (-100, own) for it, own in zip(row["labels"], row["input_ids"], strict=True))
    runs = groupby(row["labels"], lambda label: label != -100)
    return [tokenizer.decode(list(run)) for labelled, run in runs if labelled]


@pytest.mark.parametrize("name", TEMPLATES)
def test_labels_are_the_assistants_turns_with_their_ends(tokenized, tokenizer, name):
    template, turns = TEMPLATES[name]
    [row] = tokenized([CHAT], chat_template=template)
    expected = tokenizer.apply_chat_template(CHAT, chat_template=template, return_dict=True)
    assert row["input_ids"] == expected["input_ids"]
    assert turns_of(row, tokenizer) == turns


@pytest.mark.parametrize("kind", ["json", "parquet", "nested parquet", "arrow", "in memory"])
def test_chats_come_from_any_reader(tmp_path, tokenizer, kind):
    rows = [{"n": n, "messages": chat} for n, chat in enumerate(CHATS)]
    rows[1]["messages"] = [message | {"name": "Ada"} for message in CHATS[1]]
    table = pa.Table.from_pylist(rows)
    pq.write_table(table, tmp_path / "a.parquet")
    with pa.ipc.new_file(tmp_path / "a.arrow", table.schema) as file:
        file.write_table(table)
    dataset = {
        "json": lambda: hr.read_json(write_lines(tmp_path / "a.jsonl", rows)),
        "parquet": lambda: hr.read_parquet(tmp_path / "a.parquet"),
        "nested parquet": lambda: hr.read_parquet(tmp_path / "a.parquet", nested=True),
        "arrow": lambda: hr.read_arrow(tmp_path / "a.arrow"),
        "in memory": lambda: hr.from_arrow(table),
    }[kind]()
    dataset = dataset.tokenize("messages", tokenizer, processes=None if kind == "json" else 0)
    assert list(dataset.schema) == ["n", "input_ids", "labels"]
    found = rows_of(dataset, shuffle=True)
    expected = tokenizer.apply_chat_template(CHATS, return_dict=True)["input_ids"]
    assert [row["input_ids"] for row in found] == expected
    assert [turns_of(row, tokenizer) for row in found] == [CLOSED, ["42<|close|>"]] * 3


def test_tool_calls_have_labels_and_their_results_do_not(tokenized, tokenizer):
    template = each_message(
        "<|open|>{{ m.role }}{{ tools }}: {{ m.content }}<|close|>",
        "<|open|>bot:{{ m.content }}{{ m.tool_calls | map(attribute='name') | join }}<|close|>",
        PROMPT,
    )
    call = {"role": "assistant", "content": None, "tool_calls": [{"name": "count"}]}
    chat = [CHAT[0], call, {"role": "tool", "content": "42"}, CHAT[1]]
    variables = {"tools": [{"name": "count"}]}
    [row] = tokenized([chat], chat_template=template, chat_template_kwargs=variables)
    assert "user[{'name': 'count'}]" in tokenizer.decode(row["input_ids"])
    assert turns_of(row, tokenizer) == ["count<|close|>", CLOSED[0]]


def test_a_tool_that_is_a_function_is_known_by_its_description(tmp_path, tokenizer):
    def count():
        pass

    chats = hr.read_json(write_lines(tmp_path / "a.jsonl", [{"messages": CHAT}]))
    options = {"chat_template": "{{ tools }}" + CHAT_TEMPLATE, "processes": 0}
    for description in ("Counts herons.", "Counts fish."):
        count.__doc__ = description
        tools = {"tools": [count]}
        dataset = chats.tokenize("messages", tokenizer, chat_template_kwargs=tools, **options)
        assert description in tokenizer.decode(dataset[0]["input_ids"])


@pytest.mark.parametrize("side", ["left", "right"])
def test_max_length_cuts_ids_and_labels_alike(tokenized, side):
    [whole] = tokenized([CHAT])
    tokenizer = of_transformers(chat_template=CHAT_TEMPLATE, truncation_side=side)
    for length in (3, len(whole["labels"]) - 3, 1000):
        kept = slice(length) if side == "right" else slice(-length, None)
        expected = {name: values[kept] for name, values in whole.items()}
        unlabelled = set(expected["labels"]) == {-100}
        with pytest.warns(UserWarning, match="in 1 of 1 chats") if unlabelled else nullcontext():
            assert tokenized([CHAT], tokenizer, max_length=length) == [expected]


def test_another_template_is_not_served_from_the_cache(tmp_path):
    chats = hr.read_json(write_lines(tmp_path / "a.jsonl", [{"messages": CHAT}]))
    tokenizer = of_transformers()
    for template, turns in list(TEMPLATES.values())[:2]:
        tokenizer.chat_template = template
        [row] = rows_of(chats.tokenize("messages", tokenizer, processes=0))
        assert turns_of(row, tokenizer) == turns


def test_a_template_that_rewrites_earlier_messages_is_refused(tokenized):
    counting = "{{ messages | length }}" + CHAT_TEMPLATE
    with pytest.raises(hr.DataError, match=r"line 1 of.*cannot tell.*message 1.*% generation %"):
        tokenized([CHAT], chat_template=counting)


@pytest.mark.parametrize(
    ("chat", "message"),
    [
        (None, "is null"),
        ([{"from": "gpt", "value": "a"}], "a list of dicts with 'role' and 'content'"),
        ([CHAT[0], {"role": "gpt", "content": "a"}], "no message has the role 'assistant'"),
        ([CHAT[0], {"role": "assistant", "content": None}], "message 1 has no content"),
        (CHAT[1:], "no prompt comes before"),
    ],
)
def test_a_bad_chat_names_its_row(tokenized, chat, message):
    with pytest.raises(hr.DataError, match=f"line 2 of .*chats.jsonl.*{message}"):
        tokenized([CHAT, chat, CHAT])


def test_chats_need_a_template(tokenized):
    with pytest.raises(hr.ArgumentError, match="no chat template"):
        tokenized([CHAT], of_transformers())
    with pytest.raises(hr.ArgumentError, match="chats need a Hugging Face name"):
        tokenized([CHAT], Tokenizer.from_str(tokenizer_json()))
