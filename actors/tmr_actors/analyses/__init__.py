"""What is learnt from runs of a program: witnesses, exploring, shrinking, sizing and ordering."""
