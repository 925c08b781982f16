"""Text and tokens: languages, words, sentences, protected spans and markup."""
