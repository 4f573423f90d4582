"""Prints what a drill found, and fails it if any claim does not hold."""


def conclude(claims):
    for claim, holds in claims.items():
        print(f"{'ok    ' if holds else 'FAILED'} {claim}")
    raise SystemExit(not all(claims.values()))
