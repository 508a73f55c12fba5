"""The client: one implementation, behind a blocking and an asynchronous face."""
