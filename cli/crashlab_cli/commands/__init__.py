"""One module per command. `crashlab_cli.main` lists them."""
