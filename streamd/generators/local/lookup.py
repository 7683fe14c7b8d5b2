"""Looks for a `python` generator's function without running its module, which may load a model.

It is run as a file by the generator's own Python, so it imports nothing of streamd. It prints what is wrong.
"""

import importlib.machinery
import importlib.util
import symtable
import sys


def mistake(folder: str, function: str) -> str:
    sys.path.insert(0, folder)
    module, _, name = function.partition(":")
    first, *rest = module.split(".")
    spec = importlib.util.find_spec(first)
    for part in rest:
        places = list(spec.submodule_search_locations or ()) if spec else []
        spec = importlib.machinery.PathFinder.find_spec(part, places)
    if not spec:
        return f"there is no module {module} in {folder} or among the installed packages; check function and path"
    if not (spec.origin or "").endswith(".py"):
        return ""
    with open(str(spec.origin), "rb") as file:  # noqa: PTH123
        source = importlib.util.decode_source(file.read())
    try:
        table = symtable.symtable(source, str(spec.origin), "exec")
    except SyntaxError as error:
        return f"{spec.origin} has a syntax error in line {error.lineno}: {error.msg}"
    names = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_local() or symbol.is_declared_global()}
    may_hide_it = "__getattr__" in names or "import *" in source or "globals()" in source
    return "" if may_hide_it or name.partition(".")[0] in names else f"{spec.origin} defines no {name}; check function"


if __name__ == "__main__":
    print(mistake(*sys.argv[1:]))
