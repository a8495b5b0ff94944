"""What runs behind the routes: workers, the cache in front of them, and jobs."""
