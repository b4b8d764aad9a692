"""One package for each kind of host. The modules beside them hold what several share.

Inside an app's process, adapters build on `adapter`, `conversation`, `notes` and `openai_items`.
A host that starts a process of ours builds on `installation`, `config`, `serving` and `relay`.
`doctor` and `replay` do the work of those commands.
"""
