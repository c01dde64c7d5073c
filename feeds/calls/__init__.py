"""System calls: from traces, strace and the eBPF probe."""
