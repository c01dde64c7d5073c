from anrad.workbench.cli import main

raise SystemExit(main())
