"""What surrounds the choice of a token: grammars, speculation and detokenizing."""
