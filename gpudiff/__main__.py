from gpudiff.cli import main

main()
