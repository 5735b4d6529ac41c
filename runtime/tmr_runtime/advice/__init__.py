"""Advice: changes that would make a correct program cheaper, and leave it correct."""
