#!/usr/bin/env python3
"""Writes docs/reference-cpp.md and docs/reference-python.md from the comments of the public interfaces.

With --check it writes nothing, and fails if a page is out of date.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
LIBRARIES = {
    "foretune::predictor": ["predictor/include"],
    "foretune::kernels": ["kernels/include", "kernels/*/include"],
    "foretune::tuner": ["tuner/include", "collector/include"],
}
MODULES = {"foretune": "__init__.py", "foretune.torch": "torch/__init__.py", "foretune.triton": "triton/__init__.py"}
NOTICE = "`scripts/reference.py` writes this page from the comments in the source. Edit those, and run it."


def without_bodies(code: str) -> str:
    """Leaves out private members, the bodies of functions and the initialisers of constructors."""
    code = re.sub(r"\n+ (private|protected):\n.*?(?=\n};)", "", code, flags=re.DOTALL)
    body = re.compile(r"(?<=\))( const)?(\s+: [^;]*?\))? \{(?![^\n]*\};)")
    position = 0
    while match := body.search(code, position):
        end, depth = match.end(), 1
        while depth > 0:
            depth += {"{": 1, "}": -1}.get(code[end], 0)
            end += 1
        code = code[: match.start()] + (match[1] or "") + ";" + code[end:]
        position = match.start() + 1
    return code


def declarations(text: str) -> Iterator[tuple[str, str]]:
    """Each paragraph at the top level, as its leading comment and its code."""
    paragraph: list[str] = []
    for line in [*text.splitlines(), ""]:
        code = "\n".join(paragraph)
        if line or code.count("{") > code.count("}"):
            paragraph.append(line)
            continue
        comment = re.match(r"(///.*\n)*", code + "\n")
        assert comment is not None
        if paragraph and not re.fullmatch(r"(struct|class) \w+;", code):
            yield re.sub(r"^/// ?", "", comment[0], flags=re.MULTILINE).strip(), code[comment.end() :]
        paragraph = []


def header_section(header: Path) -> str:
    text = header.read_text()
    opening = re.match(r"(//.*\n)*", text)
    assert opening is not None
    parts = [f"### foretune/{header.name}", re.sub(r"^// ?", "", opening[0], flags=re.MULTILINE).strip()]
    ignored = r'^(#.*|namespace .*|\}  // namespace.*|extern "C" \{|/\* NOLINT.*)\n'
    text = re.sub(ignored, "", re.sub(r"#ifdef __cplusplus\n\}\n", "", text[opening.end() :]), flags=re.MULTILINE)
    for comment, code in declarations(text):
        named = re.match(r"(?:struct|class|enum class) (\w+)", code)
        parts += [f"#### {named[1]}" if named else "", comment, f"```cpp\n{without_bodies(code)}\n```"]
    return "\n\n".join(filter(None, parts)).replace("\n```\n\n```cpp\n", "\n\n")


def cpp_page() -> str:
    parts = ["# C++ and C reference", f"[The guide](library.md) says how to install and link these. {NOTICE}"]
    for library, folders in LIBRARIES.items():
        parts.append(f"## {library}")
        for folder in folders:
            parts += [header_section(header) for header in sorted(ROOT.glob(f"{folder}/foretune/*"))]
    return "\n\n".join(parts) + "\n"


def python_entry(node: ast.FunctionDef | ast.ClassDef, prefix: str = "") -> Iterator[str]:
    if isinstance(node, ast.FunctionDef):
        returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
        arguments = re.sub(r"^self(, /)?(, )?", "", ast.unparse(node.args))
        yield f"```python\n{prefix}{node.name}({arguments}){returns}\n```"
        yield ast.get_docstring(node) or ""
        return
    fields = [ast.unparse(member) for member in node.body if isinstance(member, ast.AnnAssign)]
    members = [field for field in fields if not field.startswith("_")]
    methods = [member for member in node.body if isinstance(member, ast.FunctionDef)]
    made = [re.sub(r"^self(, )?", "", ast.unparse(method.args)) for method in methods if method.name == "__init__"]
    lines = [f"{node.name}({arguments})" for arguments in made] + members
    yield "```python\n" + "\n".join(lines) + "\n```" if lines else ""
    yield ast.get_docstring(node) or ""
    for method in methods:
        if not method.name.startswith("_"):
            yield from python_entry(method, f"{node.name}.")


def module_section(name: str, file: Path) -> Iterator[str]:
    tree = ast.parse(file.read_text())
    yield f"## {name}"
    yield ast.get_docstring(tree) or ""
    sources: list[tuple[ast.Module, list[str] | None]] = [(tree, None)]
    for node in tree.body if file.name == "__init__.py" else []:
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("foretune."):
            path = ROOT / "python" / f"{(node.module or '').replace('.', '/')}.py"
            sources.append((ast.parse(path.read_text()), [alias.name for alias in node.names]))
    for source, names in sources:
        if names is not None and "\n" in (introduction := ast.get_docstring(source) or ""):
            yield f"### {introduction}"
        for each in source.body:
            if isinstance(each, ast.FunctionDef | ast.ClassDef):
                if each.name in names if names is not None else not each.name.startswith("_"):
                    yield f"#### {name}.{each.name}"
                    yield from python_entry(each)


def python_page() -> str:
    parts = ["# Python reference", f"[The guide](python.md) has examples. {NOTICE}"]
    for name, file in MODULES.items():
        parts += module_section(name, ROOT / "python/foretune" / file)
    return "\n\n".join(filter(None, parts)) + "\n"


def main() -> None:
    for name, text in (("cpp", cpp_page()), ("python", python_page())):
        page = ROOT / f"docs/reference-{name}.md"
        if "--check" not in sys.argv:
            page.write_text(text)
        elif page.read_text() != text:
            sys.exit(f"{page} is out of date; run scripts/reference.py")


if __name__ == "__main__":
    main()
