from akasha_session.cli import main

main(prog_name="akasha-session")
