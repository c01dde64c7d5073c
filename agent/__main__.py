from anrad.agent.cli import main

raise SystemExit(main())
