"""The files that a CI service reads: SARIF and JUnit XML."""
