/* The least that any eBPF tracer of system calls can cost. */
char licence[] __attribute__((section("license"), used)) = "GPL";

__attribute__((section("tp_btf/sys_enter"), used)) int nothing(void *arguments)
{
    return 0;
}
