from autocontext.cli import main

main()
