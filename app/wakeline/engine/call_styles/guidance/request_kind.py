"""What a request in English asks for, by its words. One in another language has none of these marks."""

import re

_CHANGING = "add|bump|change|create|delete|fix|implement|make|refactor|remove|rename|repair|replace|set|update|write"
_FAILING = r"fail\w*|\w*error|\w*exception|crash\w*"


class Wish:
    def __init__(self, text: str) -> None:
        self.text = text = text[:2000]

        def says(words: str) -> bool:
            return bool(re.search(rf"\b(?:{words})\b", text, re.IGNORECASE))

        self.asks = bool(re.fullmatch(r"(?is)\s*(what|which|where|who|when|why|how|is|are|does|do)\b.*\?\s*", text))
        self.runs = bool(re.match(r"(?i)\s*(please\s+)?(run|execute)\b", text))
        self.changes = says(_CHANGING)
        self.creates = says("create|write|new")
        self.only_mends_or_adds = says("add|fix|implement|give|repair") and not says(
            r"delet\w+|remov\w+|drop\w*|renam\w+|replac\w+|refactor\w*|rewrit\w+|mov\w+|merg\w+|instead"
        )
        self.changes_tests = says(r"tests?\w*") and not says(r"fail\w*|pass\w*")
        self.is_about_a_bug = says(f"{_FAILING}|bugs?|wrong|incorrect\\w*|broken|should")
        command = re.search(r"\b(?:(?:python3?|node|bash|sh) [\w./-]+\.\w+|pytest|npm test)\b(?! -)", text)
        self.failing_command = command[0] if command and says(_FAILING) else ""
        self.everywhere = says("everywhere|all|every|both|each|callers?|uses")
        self.wants_json = says("(?:as|in) json")
        self.online = says("https?|web|online|internet|google|latest|news|look up")
        self.is_about_layout = says(r"\w*spac(es?|ing)|\w*indent\w*|tabs?|align\w*|reformat\w*|pep ?8")
        self.files = list(dict.fromkeys(re.findall(r"(?<![\w./~-])[\w-][\w./-]*\.[a-z]{1,5}\b(?!\()", text)))
        renaming = re.search(r"(?i)\brename\b.*?(?<![\w.])(\w+)[`'\"()]*(?: (?:in|of) \S+)? to\b", text)
        self.renamed = renaming[1] if renaming else ""
