"""What the user asked for, parsed once into frozen objects. The command line, the API and manifests share them."""
