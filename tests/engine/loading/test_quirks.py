"""What published checkpoints do that tidy ones do not."""

import json

import pytest
from tokenizers import Tokenizer, decoders, models, normalizers

from solq_engine.loading.checkpoint import Checkpoint
from solq_engine.loading.vocabulary import Vocabulary
from testkit.tiny_model import make_tiny_model
from tests.engine.driving import alone, new_engine, request, script


def changed(folder, file, **fields):
    path = make_tiny_model(folder) / file
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))
    return str(folder)


@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_a_stored_head_is_used_even_if_the_config_says_tied(folders, tmp_path, precision):
    said_tied = changed(tmp_path, "config.json", tie_word_embeddings=True)
    expected, actual = (
        alone(new_engine(folder, precision=precision), request("a", [5, 6], 20)).token_ids
        for folder in (folders("llama"), said_tied)
    )
    assert actual == expected


def test_a_grammar_may_spell_an_end_token_and_the_tokenizer_outgrow_the_model(tmp_path):
    llguidance = pytest.importorskip("llguidance")
    padding = {"420": {"content": "<pad>", "special": True}}
    engine = new_engine(changed(tmp_path, "tokenizer_config.json", added_tokens_decoder=padding))
    grammar = llguidance.LLMatcher.grammar_from_json_schema({"const": "x<|im_end|>y"})
    output = alone(engine, request("a", [5, 6], 50, grammar=grammar))
    assert (json.loads(output.text), output.finish_reason) == ("x<|im_end|>y", "stop")


def test_a_stop_string_may_spell_a_special_token(folders):
    engine = new_engine(folders("llama"))
    script(engine, [50, 0, 51, 52])
    output = alone(engine, request("a", [5], 4, stop=("<|endoftext|>",)))
    assert (output.token_ids, output.finish_reason) == ([50, 0], "stop")


@pytest.mark.parametrize("strips", [[], [decoders.Strip(" ", 1, 0)]], ids=["gemma", "phi3"])
def test_a_first_word_loses_its_space_only_if_the_tokenizer_added_one(tmp_path, strips):
    tokenizer = Tokenizer(models.BPE({"▁a": 0}, []))
    tokenizer.add_special_tokens(["<turn>"])
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.Fuse(), *strips])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    vocabulary = Vocabulary(tmp_path / "tokenizer.json", {})
    assert vocabulary.pads_first_word(1) == (tokenizer.decode([1, 0]) == "a") == bool(strips)


def test_a_template_may_lie_with_the_processors_settings(tmp_path):
    path = make_tiny_model(tmp_path) / "tokenizer_config.json"
    settings = json.loads(path.read_text())
    template = {"chat_template": settings.pop("chat_template")}
    path.write_text(json.dumps(settings))
    (tmp_path / "chat_template.json").write_text(json.dumps(template))
    assert Checkpoint(str(tmp_path)).chat_template == template["chat_template"]


@pytest.mark.parametrize("options", [{}, {"min_tokens": 9}, {"temperature": 1, "seed": 3}])
def test_a_suppressed_token_is_never_written(any_engine, tmp_path, options):
    plain, add = any_engine(), request("a", [5, 6], 30, **options)
    usual = set(alone(plain, add).token_ids[:10])
    folder = changed(tmp_path, "generation_config.json", suppress_tokens=[*usual, 10**6])
    engine = new_engine(folder, precision=plain.ready.precision)
    written = alone(engine, add).token_ids
    assert len(written) == 30 and usual.isdisjoint(written)
    assert engine.ready.fingerprint != plain.ready.fingerprint


def test_a_model_with_experts_counts_as_what_a_token_uses(tmp_path):
    def size(experts):
        fields = {"num_local_experts": experts, "num_experts_per_tok": 2}
        folder = make_tiny_model(tmp_path / str(experts), "granitemoe", **fields)
        return new_engine(folder).ready.parameters

    assert size(2) < size(16) < 1.05 * size(2)  # Only the router grows.
