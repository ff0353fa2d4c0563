"""Embedding models: fastembed's in this process, or any behind an OpenAI-compatible endpoint."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from platformdirs import user_cache_path
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from turnfold.schemas.errors import TurnfoldError, needs_extra
from turnfold.workers.options import DEFAULT_EMBEDDER
from turnfold.workers.recall.store import Vector

if TYPE_CHECKING:
    from fastembed import TextEmbedding
    from openai import OpenAI

# In 8 bits: nearly twice as fast, and recalls as well. Its vectors are close enough to those of
# the full weights for one index to hold both.
_DEFAULT_WEIGHTS = "onnx/model_quantized.onnx"

_registering = threading.Lock()


class Embedder(Protocol):
    name: str
    """Vectors are only ever compared with others of the same name."""
    batch: int
    """How many turns to embed in one step."""

    def fetch(self) -> None:
        """Whatever is slow and comes before the first `embed`, such as a download."""

    def embed(self, texts: Sequence[str]) -> list[Vector]: ...


def embedder_named(name: str) -> Embedder:
    return OpenAIEmbedder(name) if name.startswith("openai:") else LocalEmbedder(name)


class LocalEmbedder:
    batch = 4
    _model: "TextEmbedding"

    def __init__(self, name: str) -> None:
        self.name = name

    def fetch(self) -> None:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

        with _registering:
            known = {model["model"].lower() for model in TextEmbedding.list_supported_models()}
            if self.name == DEFAULT_EMBEDDER and self.name.lower() not in known:
                source = ModelSource(hf=self.name)
                TextEmbedding.add_custom_model(
                    self.name, PoolingType.MEAN, True, source, dim=384, model_file=_DEFAULT_WEIGHTS
                )
            elif self.name.lower() not in known:
                raise TurnfoldError(
                    f"{self.name} is not one of fastembed's models, nor of the form openai:MODEL"
                )
        folder = user_cache_path("turnfold") / "models"
        self._model = TextEmbedding(self.name, str(folder), threads=1, lazy_load=True)

    def embed(self, texts: Sequence[str]) -> list[Vector]:
        # One at a time: on a CPU, padding a batch costs more than batching saves, and with 8-bit
        # weights a text's vector would depend on the others in its batch.
        return [vector.tolist() for vector in self._model.embed(list(texts), batch_size=1)]


class EndpointOptions(BaseSettings):
    """Read from `TURNFOLD_EMBEDDER_<NAME>`."""

    model_config = SettingsConfigDict(env_prefix="TURNFOLD_EMBEDDER_", env_ignore_empty=True)

    base_url: str | None = Field(default=None, pattern=r"^https?://")
    api_key: SecretStr | None = None
    timeout: float = Field(default=10, gt=0)


class OpenAIEmbedder:
    batch = 32
    _client: "OpenAI"

    def __init__(self, name: str) -> None:
        self.name = name

    def fetch(self) -> None:
        try:
            from openai import OpenAI
        except ImportError:
            raise TurnfoldError(f"{self.name} {needs_extra('openai')}") from None

        options = EndpointOptions()
        key = options.api_key.get_secret_value() if options.api_key else None
        self._client = OpenAI(
            base_url=options.base_url,
            # OpenAI's own key, which the SDK would find itself, is never sent to another URL.
            api_key=key or ("none" if options.base_url else None),
            timeout=options.timeout,
            max_retries=0,
        )

    def embed(self, texts: Sequence[str]) -> list[Vector]:
        model = self.name.removeprefix("openai:")
        reply = self._client.embeddings.create(model=model, input=list(texts))
        return [item.embedding for item in sorted(reply.data, key=lambda item: item.index)]
