"""The checker. It works from a recording of a run, by ordering, and never steers anything.

``check`` says what a check is, and ``checker`` runs them all. Each other file is one check.
"""
