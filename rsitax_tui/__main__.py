from rsitax_tui.cli import main

raise SystemExit(main())
