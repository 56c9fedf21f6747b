"""The names under which a block of rows' values are cached.

A field is a list of entries, row after row: a row has one at `last` or `mean`, two at `pair`, and one a token at `all`.
"""

from elkbench.methods import Read

# Every pass gives these.
FINAL = "final"  # the last layer at the last token, which is all that a floor or a ceiling needs
LOG_ODDS = "answer_log_odds"
LENGTHS = "lengths"  # how many tokens of each row `all` reads


def field_name(read: Read, layer: int) -> str:
    return f"{read.site}-{read.positions}{'-gradient' * read.gradient}-{layer}"
