"""Checks that the C and C++ snippets of the README and docs/ compile.

    compile_snippets.py COMPILER [FLAGS]

They become one translation unit. A snippet that starts with #include is a whole file. Any other
holds function definitions and statements, and may use what assumed.h declares for its page.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

SNIPPET = re.compile(r"^```(?:c|cpp)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FUNCTION = re.compile(r"^[\w:<>]+ \w+\(.*\) \{\n(?:(?: .*)?\n)*\}\n", re.MULTILINE)


def translate(page: Path) -> Iterator[str]:
    """The C++ for each snippet of a page. Errors in it point at the page's own lines."""
    text = page.read_text(encoding="utf-8")
    namespace = "docs::" + page.stem.lower().replace("-", "_")
    for snippet in SNIPPET.finditer(text):
        code = snippet[1]
        line = text.count("\n", 0, snippet.start(1)) + 1
        origin = f'#line {line} "{page}"\n'
        if code.startswith("#include"):
            yield origin + code
            continue
        # The statements start after the last function.
        split = max((function.end() for function in FUNCTION.finditer(code)), default=0)
        functions, statements = code[:split], code[split:]
        body = f"{functions}void line_{line}() {{ {statements}}}"
        yield f"namespace {namespace} {{\n{origin}{body} }}\n"


def main() -> int:
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    snippets = [code for page in pages for code in translate(page)]
    if not snippets:
        sys.exit("no snippets were found")
    source = f'#include "{HERE / "assumed.h"}"\n' + "".join(snippets)
    command = [*sys.argv[1:], "-fsyntax-only", "-x", "c++", "-"]
    status = subprocess.run(command, input=source.encode(), check=False).returncode
    print(f"{len(snippets)} snippets of {len(pages)} pages", "failed" if status else "compile")
    return status


if __name__ == "__main__":
    sys.exit(main())
