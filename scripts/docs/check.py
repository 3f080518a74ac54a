"""Lists the public declarations that lack a doc comment, and the docs' links that lead nowhere.

check.py FOLDER_OF_DOXYGEN_XML
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, parse

ROOT = Path(__file__).resolve().parents[2]


def has_comment(declaration: Element) -> bool:
    return any(
        declaration.find(f"{part}description/para") is not None for part in ("brief", "detailed")
    )


def needs_comment(member: Element, class_name: str | None) -> bool:
    """Not a field, which its class describes, nor what means the same in all of C++."""
    name, arguments = member.findtext("name", ""), member.findtext("argsstring", "")
    is_special = name == class_name and re.match(rf"\((const )?({name} &&?\w*)?\)", arguments)
    return not (
        member.get("prot") == "private"
        or member.get("kind") == "friend"
        or (member.get("kind") == "variable" and class_name)
        or is_special
        or re.match(r"~|operator\W|(begin|end|value_type|difference_type)$", name)
        or re.search(r"=default|=delete|override", arguments)
    )


def complaint(declaration: Element, name: str) -> str:
    place = declaration.find("location")
    assert place is not None
    return f"{place.get('file')}:{place.get('line')}: {name} has no doc comment"


def undocumented(scope: Element) -> Iterator[str]:
    """Overloads share one comment, and so do the members of a group that has a @name."""
    scope_name = scope.findtext("compoundname", "")
    if scope.get("prot") == "private":
        return
    is_class = scope.get("kind") in ("class", "struct")
    class_name = re.sub(r"<.*", "", scope_name).split("::")[-1] if is_class else None
    if is_class and "<" not in scope_name and not has_comment(scope):
        yield complaint(scope, scope_name)
    described = {each.findtext("name") for each in scope.iter("memberdef") if has_comment(each)}
    for section in scope.findall("sectiondef"):
        if section.find("header") is not None:
            continue
        for member in section.findall("memberdef"):
            name = member.findtext("name", "")
            if name not in described and needs_comment(member, class_name):
                yield complaint(member, name)


def prose(page: Path) -> str:
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> Iterator[str]:
    without_code = re.sub(r"`[^`]*`", "", prose(page))
    for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", without_code):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{page.relative_to(ROOT)}: the link to {link} leads nowhere"


def main() -> int:
    files = sorted(Path(sys.argv[1]).glob("*.xml"))
    scopes = [scope for file in files for scope in parse(file).findall("compounddef")]
    if not scopes:
        sys.exit(f"no XML from Doxygen in {sys.argv[1]}")
    faults = [fault for scope in scopes for fault in undocumented(scope)]
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        faults += broken_links(page)
    for fault in dict.fromkeys(faults):
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
