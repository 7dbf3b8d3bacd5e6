"""Serves Ishigami's function to this machine alone: python server.py [PORT]"""

import math
import sys
from functools import partial

import umbridge
from aiohttp import web


class Ishigami(umbridge.Model):
    def get_input_sizes(self, config: dict) -> list[int]:
        return [3]

    def get_output_sizes(self, config: dict) -> list[int]:
        return [1]

    def supports_evaluate(self) -> bool:
        return True

    def __call__(self, parameters: list[list[float]], config: dict) -> list[list[float]]:
        x1, x2, x3 = parameters[0]
        return [[math.sin(x1) * (1 + config["b"] * x3**4) + config["a"] * math.sin(x2) ** 2]]


web.run_app = partial(web.run_app, host="127.0.0.1")  # serve_models would listen on every interface
umbridge.serve_models([Ishigami("forward")], int(sys.argv[1]) if sys.argv[1:] else 4242)
