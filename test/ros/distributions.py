"""Nav2's interfaces as each distribution defines them, as plain classes with just those fields.

The definitions in `interfaces/nav2_msgs` are Lyrical's. Their comments say how others differ:
`# only in A B` on a line of its own, `# since A` after a field, and `# before A: type name`.
"""

import re
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import yaml

NAMES = ("humble", "jazzy", "kilted", "lyrical")
FOLDER = Path(__file__).with_name("interfaces") / "nav2_msgs"
PARTS = {"msg": [""], "srv": ["Request", "Response"], "action": ["Goal", "Result", "Feedback"]}
TYPES = {"bool": bool, "string": str, "float": float, "int": int, "uint": int}


def nav2_msgs(distribution):
    """Has `msg`, `srv` and `action`, like the package."""
    package = SimpleNamespace(**{kind: SimpleNamespace() for kind in PARTS})
    for path in FOLDER.glob("*/*.*"):
        kind, text = path.suffix[1:], path.read_text()
        only = re.match(r"# only in (.*)", text)
        if only and distribution not in only[1].split():
            continue
        parts = {
            name: _message(path.stem + name, list(_lines(part, distribution)), package)
            for name, part in zip(PARTS[kind], text.split("---"), strict=True)
        }
        setattr(getattr(package, kind), path.stem, parts.get("") or type(path.stem, (), parts))
    return package


def _lines(text, distribution):
    for line in text.splitlines():
        older = re.fullmatch(r"# before (\w+): (.*)", line)
        newer = re.fullmatch(r"([^#]+?)(?:  # since (\w+))?", line)
        if older and NAMES.index(distribution) < NAMES.index(older[1]):
            yield older[2]
        elif newer and NAMES.index(distribution) >= NAMES.index(newer[2] or NAMES[0]):
            yield newer[1]


def _message(title, lines, package):
    pairs = [line.split(maxsplit=1)[1].split("=") for line in lines if "=" in line]
    fields = {words[1]: words for words in map(str.split, lines) if "=" not in words[1]}

    def type_of(name):
        if name.endswith("[]"):
            return None
        home, _, name = name.rpartition("/")
        plain = TYPES.get(name.rstrip("0123456789"))
        return plain or getattr(import_module(f"{home}.msg") if home else package.msg, name)

    def initialise(self, **values):
        for kind, name, *default in fields.values():
            blank = yaml.safe_load(default[0]) if default else (type_of(kind) or list)()
            setattr(self, name, values.pop(name, blank))
        assert not values, f"{title} has no field {values}"

    def assign(self, name, value):
        """Humble's messages check each value's type."""
        kind = type_of(fields[name][0])
        assert kind is None or isinstance(value, kind), f"{title}.{name} is {value!r}"
        object.__setattr__(self, name, value)

    members = {"__slots__": list(fields), "__init__": initialise, "__setattr__": assign}
    return type(title, (), members | {name: int(value) for name, value in pairs} | {"LINES": lines})
