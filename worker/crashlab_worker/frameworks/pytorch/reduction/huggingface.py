"""Reduces a Hugging Face model config."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from crashlab.domain.submission import Submission
from crashlab_worker.reduction.reducible_case import (
    FieldPath,
    ReducibleCase,
    ReducibleSize,
    is_integer,
    replace_values,
)

_LAYER_COUNT_KEY = re.compile(r"(?:num|n)_(?:hidden_|encoder_|decoder_)?layers?|(?:en|de)coder_layers")
_HEAD_COUNT_KEY = re.compile(r"(?:num|n)_(?:attention_)?heads?|(?:en|de)coder_attention_heads")
_WIDTH_KEY = re.compile(r"hidden_size|n_embd|d_model|dim")
_KEY_VALUE_HEADS_KEY = "num_key_value_heads"
_POSITION_COUNT_KEY = re.compile(r"max_position_embeddings|n_positions|n_ctx")
_OTHER_SIZE_KEY = re.compile(
    r"\w*(?:intermediate_size|ffn_dim|vocab_size|experts\w*)|n_inner|d_ff|d_kv|head_dim|hidden_dim|sliding_window"
)


def _list_sections(config: dict[str, Any]) -> Iterator[tuple[FieldPath, dict[str, Any]]]:
    """Yield `config` and each nested config, such as those of a model's text and vision components."""
    yield (), config
    for key, value in config.items():
        if isinstance(value, dict) and key.endswith(("_config", "encoder", "decoder")):
            yield (key,), value


def _find_size_keys(section: Mapping[str, Any], pattern: re.Pattern[str]) -> list[str]:
    return [
        key for key, value in section.items() if pattern.fullmatch(key) and is_integer(value) and value > 0
    ]


def _list_divisibility_pairs(section: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Return pairs of a size key and the key of its divisor, with each divisor's own pair first."""
    head_keys = _find_size_keys(section, _HEAD_COUNT_KEY)
    pairs = [(key, _KEY_VALUE_HEADS_KEY) for key in head_keys if section.get(_KEY_VALUE_HEADS_KEY)]
    pairs += [(key, head_keys[0]) for key in _find_size_keys(section, _WIDTH_KEY) if head_keys]
    return [(key, divisor_key) for key, divisor_key in pairs if section[key] % section[divisor_key] == 0]


class HuggingFaceModel(ReducibleCase):
    """Reduces the hidden size through the per-head size, so that it stays divisible by the head count."""

    part_name = "layers"
    infers_shapes = True

    def __init__(self, submission: Submission, preserves_memory: bool) -> None:
        super().__init__(submission, preserves_memory)
        self._factors = deepcopy(submission.config)
        self._divisibility_pairs = {
            path: _list_divisibility_pairs(section) for path, section in _list_sections(self._factors)
        }
        for path, section in _list_sections(self._factors):
            for key, divisor_key in reversed(self._divisibility_pairs[path]):
                section[key] //= section[divisor_key]

    @property
    def part_count(self) -> int:
        sections = _list_sections(self.submission.config)
        return sum(
            section[key] for _, section in sections for key in _find_size_keys(section, _LAYER_COUNT_KEY)
        )

    def remove_parts(self, positions: range) -> Submission | None:
        config, start = deepcopy(self.submission.config), 0
        for _, section in _list_sections(config):
            for key in _find_size_keys(section, _LAYER_COUNT_KEY):
                depth = section[key]
                start_index, end_index = (
                    min(depth, max(0, end - start)) for end in (positions.start, positions.stop)
                )
                start_index += end_index - start_index == depth
                section[key], start = depth - (end_index - start_index), start + depth
                for name, value in section.items():
                    if "layer" in name and isinstance(value, list) and len(value) == depth:
                        section[name] = value[:start_index] + value[end_index:]
        return self.submission.with_fields(model=config)

    def with_sizes(self, values: Mapping[FieldPath, int]) -> Submission | None:
        fields = replace_values({**self._dump_fields(), "model": self._factors}, values)
        for path, section in _list_sections(fields["model"]):
            for key, divisor_key in self._divisibility_pairs[path]:
                section[key] *= section[divisor_key]
            if ("model", *path, "vocab_size") in values:
                for key in _find_size_keys(section, re.compile(r"\w+_token_id")):
                    section[key] = min(section[key], section["vocab_size"] - 1)
        resized_submission = self.submission.with_fields(**fields)
        return (
            None
            if _exceeds_embeddings(resized_submission) and not _exceeds_embeddings(self.submission)
            else resized_submission
        )

    def _iter_sizes(self) -> Iterator[tuple[FieldPath, ReducibleSize]]:
        yield from super()._iter_sizes()
        for path, section in _list_sections(self._factors):
            for pattern in (
                _HEAD_COUNT_KEY,
                re.compile(_KEY_VALUE_HEADS_KEY),
                _WIDTH_KEY,
                _POSITION_COUNT_KEY,
                _OTHER_SIZE_KEY,
            ):
                yield from (
                    (("model", *path, key), ReducibleSize(section[key]))
                    for key in _find_size_keys(section, pattern)
                )


def _exceeds_embeddings(submission: Submission) -> bool:
    """Return whether the input's sequence length or token IDs exceed the model's embedding tables."""
    config = submission.config
    for tokens in submission.case.inputs[:1]:
        if tokens.range and tokens.range[1] > (config.get("vocab_size") or tokens.range[1]):
            return True
        if tokens.shape and len(tokens.shape) == 2:
            return any(tokens.shape[1] > config[key] for key in _find_size_keys(config, _POSITION_COUNT_KEY))
    return False
