"""Answers for any log: what does this run count as, and which of its calls did the harm?"""
