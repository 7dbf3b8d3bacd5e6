"""A UM-Bridge server as a model."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from varilens.runs.outcome import RunError, StudyError


class UMBridge:
    """A model that a UM-Bridge server evaluates. A row fills its input vectors in order.

    Args:
        url: The server's address, such as ``"http://localhost:4242"``.
        name: Which of its models to run, if it has several.
        config: Options for that model.
    """

    def __init__(self, url: str, name: str | None = None, config: Mapping[str, Any] | None = None) -> None:
        if not isinstance(url, str) or not isinstance(config, Mapping | None):
            raise ValueError(
                f"a UM-Bridge model needs an address as text and a dict, not {url!r} and {config!r}"
            )
        self.url, self.name, self.config = url.rstrip("/"), name, dict(config or {})

    def __call__(self, x: Any) -> Any:
        model, sizes = self._connection
        if len(x) != sum(sizes):
            raise StudyError(f"the UM-Bridge model takes {sum(sizes)} inputs, but there are {len(x)}")
        vectors = [vector.tolist() for vector in np.split(np.asarray(x, float), np.cumsum(sizes)[:-1])]
        try:
            outputs = np.concatenate(model(vectors, self.config))
        except ValueError:
            raise RunError("the server did not answer with outputs; its log should tell why") from None
        except OSError as error:
            if "Connection aborted" not in str(error):
                raise self._unreachable(error) from None
            raise RunError("the server broke off the connection during this run") from None
        return outputs if len(outputs) > 1 else outputs[0]

    @cached_property
    def _connection(self) -> tuple[Any, list[int]]:
        try:
            import umbridge
        except ImportError:
            raise StudyError("a UM-Bridge model needs the extra [umbridge]: pip install umbridge") from None
        try:
            offered = umbridge.supported_models(self.url)
            name = offered[0] if self.name is None and len(offered) == 1 else self.name
            if name in offered:
                model = umbridge.HTTPModel(self.url, name)
                return model, model.get_input_sizes(self.config)
        except Exception as error:
            raise self._unreachable(error) from None
        raise StudyError(f"name must be one of the models at {self.url}, {offered}, not {self.name!r}")

    def _unreachable(self, error: Exception) -> StudyError:
        return StudyError(f"no UM-Bridge server answers at {self.url}: {error}")
