"""HTTP plumbing that the routes share: middleware, bodies, uploads, sockets and errors."""
