"""Infrastructure that the API and the workers share: the message broker, periodic jobs and logging."""
