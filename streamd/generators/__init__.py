"""The kinds of generator. `kinds` is the table of them, and `protocol` says what each must do."""
