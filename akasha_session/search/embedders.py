"""The built-in embedders: a model on this machine, and any server that speaks OpenAI's API."""

import json
import os
import threading
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from akasha_hookspecs.embedders import Embedder
from akasha_session.errors import InvalidInput, MissingExtra

_LIBRARIES = ("onnxruntime", "tokenizers", "huggingface_hub")
_MODEL_FILES = ("onnx/model.onnx", "model.onnx")
_POOLING, _PROMPTS = "1_Pooling/config.json", "config_sentence_transformers.json"
_MAX_TOKENS = 256
_TEXTS_A_RUN = 8
_OPENAI_URL = "https://api.openai.com/v1"
_QUERY_SECONDS, _BATCH_SECONDS = 5, 120


class LocalEmbedder(Embedder):
    """A sentence model in ONNX form: a folder, or a repository on the Hugging Face Hub."""

    name = "local"

    def __init__(self, model: str) -> None:
        if absent := [name for name in _LIBRARIES if not find_spec(name)]:
            raise MissingExtra("a local embedder", ImportError(f"no module named {absent[0]}"), "semantic")
        folder = Path(model).expanduser()
        if not folder.is_dir() and (folder.is_absolute() or model.startswith(".")):
            raise InvalidInput(f"the embedder's folder {model} is not there")
        super().__init__(str(folder.resolve()) if folder.is_dir() else model)
        self._loading = threading.Lock()
        self._runner: _OnnxModel | None = None

    def embed(self, texts: Sequence[str], *, is_query: bool) -> Sequence[Sequence[float]]:
        with self._loading:
            runner = self._runner = self._runner or _OnnxModel(self._folder())
        return runner.embed(texts, is_query)

    def _folder(self) -> Path:
        if Path(self.model).is_absolute():
            return Path(self.model)
        from huggingface_hub import snapshot_download, try_to_load_from_cache

        # The Hub is asked only for a model that is not here yet.
        cached = [try_to_load_from_cache(self.model, name) for name in ("tokenizer.json", *_MODEL_FILES)]
        if isinstance(cached[0], str) and any(isinstance(path, str) for path in cached[1:]):
            return Path(cached[0]).parent
        wanted = [
            "tokenizer.json",
            _POOLING,
            _PROMPTS,
            *_MODEL_FILES,
            *(f"{name}_data" for name in _MODEL_FILES),
        ]
        return Path(snapshot_download(self.model, allow_patterns=wanted))


class _OnnxModel:
    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        if not (path := next(filter(Path.exists, (folder / name for name in _MODEL_FILES)), None)):
            raise FileNotFoundError(f"the model has no {' or '.join(_MODEL_FILES)}")
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.truncation, tokenizer.padding = Truncation(_MAX_TOKENS), None
        self._tokenizer = tokenizer.compile()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the host needs its cores
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._takes_first_token = _config(folder / _POOLING).get("pooling_mode_cls_token", False)
        prompts = _config(folder / _PROMPTS).get("prompts") or {}
        self._prefixes = {
            True: prompts.get("query", ""),
            False: prompts.get("document") or prompts.get("passage", ""),
        }

    def embed(self, texts: Sequence[str], is_query: bool) -> list[Sequence[float]]:
        tokens = [self._tokenizer.encode(self._prefixes[is_query] + text).ids for text in texts]
        by_length = sorted(range(len(texts)), key=lambda at: len(tokens[at]))  # so that little is padding
        vectors: dict[int, Sequence[float]] = {}
        for start in range(0, len(texts), _TEXTS_A_RUN):
            places = by_length[start : start + _TEXTS_A_RUN]
            vectors.update(zip(places, self._run([tokens[at] for at in places]), strict=True))
        return [vectors[at] for at in range(len(texts))]

    def _run(self, tokens: list[list[int]]) -> Any:
        import numpy as np

        ids, mask = np.zeros((2, len(tokens), len(tokens[-1])), np.int64)
        for row, each in enumerate(tokens):
            ids[row, : len(each)], mask[row, : len(each)] = each, 1
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(
            None, {each.name: inputs[each.name] for each in self._session.get_inputs()}
        )[0]
        if output.ndim == 2:  # it pools by itself
            return output
        return output[:, 0] if self._takes_first_token else (output * mask[:, :, None]).sum(axis=1)


class OpenAIEmbedder(Embedder):
    """A model behind `/embeddings`: "MODEL@URL", or "MODEL" at OPENAI_BASE_URL. The key is OPENAI_API_KEY."""

    name = "openai"

    def __init__(self, model: str) -> None:
        name, at, rest = model.partition("@http")
        url = f"http{rest}" if at else os.environ.get("OPENAI_BASE_URL", "").strip() or _OPENAI_URL
        if not url.startswith(("http://", "https://")) or "@" in url:
            raise InvalidInput("the embedder's URL must begin with http:// or https://, and hold no password")
        self._name, self._url = name, url.rstrip("/")
        # With its URL, so that a process which lacks the variable sends nothing to another server.
        super().__init__(f"{name}@{self._url}")

    def embed(self, texts: Sequence[str], *, is_query: bool) -> Sequence[Sequence[float]]:
        from urllib.request import Request, urlopen

        body = json.dumps({"model": self._name, "input": list(texts), "encoding_format": "float"}).encode()
        request = Request(f"{self._url}/embeddings", body, {"Content-Type": "application/json"})
        if key := os.environ.get("OPENAI_API_KEY", "").strip():
            request.add_unredirected_header("Authorization", f"Bearer {key}")
        with urlopen(request, timeout=_QUERY_SECONDS if is_query else _BATCH_SECONDS) as response:
            items = json.load(response)["data"]
        return [item["embedding"] for item in sorted(items, key=lambda item: item.get("index", 0))]


def _config(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.exists() else {}
