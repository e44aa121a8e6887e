"""Templates, wording, references and fonts, installed as `reporter.templates`."""
