"""The extreme learning machine of Darges, Alexanderian and Gremaud."""

from varilens.surrogates.elm.model import ELM

__all__ = ["ELM"]
