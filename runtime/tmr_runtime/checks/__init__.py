"""The checker. It works from a recording of a run, by ordering, and never steers anything.

``happens_before/`` says what happens before what, and ``waits/`` what hand-overs add to that.
``protocol`` says what a check is, and ``checker`` runs them all. Each other file is one check,
apart from the ``causes`` of races.
"""
