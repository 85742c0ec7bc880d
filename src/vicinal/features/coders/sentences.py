"""Free text through a pretrained sentence-embedding model."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from vicinal.errors import InputError, import_extra
from vicinal.features.coders.base import Coder, Column, as_text
from vicinal.graph import Graph

_PROBE = "Birds of a feather flock together."


@dataclass(frozen=True, eq=False)
class Sentences(Coder):
    """A unit vector a text; zeros for a gap.

    Attributes:
        model: the text model's name or folder, as it was given.
        probe: its vector for one sentence, by which it is known again under another name.
    """

    name: str
    model: str
    probe: np.ndarray

    @classmethod
    def fit(cls, name: str, model: str) -> Self:
        return cls(name, model, _embed(_load(model, download=True), [_PROBE])[0])

    @property
    def columns(self) -> list[Column]:
        return [Column(self.name, "text", len(self.probe), None)]

    def encode(self, graph: Graph, rows: slice) -> np.ndarray:
        model = self._model_for(graph)
        texts = as_text(graph.attributes[self.name][rows])
        vectors = np.zeros((len(texts), len(self.probe)), np.float32)
        if texts.count():
            texts_present = texts.drop_nulls()
            distinct = _embed(model, texts_present.unique().sort().to_list())
            vectors[texts.is_not_null().to_numpy()] = distinct[texts_present.rank("dense").to_numpy() - 1]
        return vectors

    def _model_for(self, graph: Graph) -> Any:
        """Return the model that the user names, or else the remembered one if it is already downloaded.

        The remembered name may come from a stranger's model file, so it is never fetched, and never
        taken for a folder.
        """
        if graph.schema.text_model is not None:
            model = _load(graph.schema.text_model, download=True)
        elif Path(self.model).exists() or (model := _load(self.model, download=False)) is None:
            raise InputError(
                f"The model reads the column {self.name!r} with the text model {self.model!r}, which a "
                "model file may not fetch or open by itself. If you trust it, name it with --text-model."
            )
        probe = _embed(model, [_PROBE])[0]
        if probe.shape != self.probe.shape or probe @ self.probe < 0.99:
            named = graph.schema.text_model or self.model
            raise InputError(
                f"The text model {named!r} is not the one that this model was "
                f"trained with, which was called {self.model!r}. Name that one with --text-model."
            )
        return model


@lru_cache(maxsize=1)
def _load(name: str, *, download: bool) -> Any:
    """Return the text model; None if it is not on this machine and may not be downloaded."""
    library = import_extra("sentence_transformers", extra="text", needed_for="--text-model")
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        return library.SentenceTransformer(name, local_files_only=not download, trust_remote_code=False)
    except (OSError, ValueError) as error:
        if not download:
            return None
        raise InputError(
            f"The text model {name!r} could not be loaded: {str(error).partition(chr(10))[0]} Give "
            "--text-model the name or folder of a sentence-transformers model that needs no code of its own."
        ) from error


def _embed(model: Any, texts: list[str]) -> np.ndarray:
    return model.encode(texts, normalize_embeddings=True, show_progress_bar=False).astype(np.float32)
