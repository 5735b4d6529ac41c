"""Words the change that mends a finding, and finds the findings that one change mends together.

Each fix must remove its finding and add no error, under the rules of that run.
"""
