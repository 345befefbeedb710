"""What every package needs: array types, argument checks and the wording of messages."""
