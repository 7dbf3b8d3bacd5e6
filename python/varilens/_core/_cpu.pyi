levels: list[str]
