"""The defaults on many kinds of problem, beside simple peers. See docs/survey.md."""
