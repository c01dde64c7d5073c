# A small backup job, with pipelines and children that end in any order.
work=$(mktemp -d -p .)
find site -type f | sort | xargs sha256sum >"$work/sums" &
tar cf - site | gzip >"$work/site.tgz" &
wait
echo "$(date +%s) $(wc -l <"$work/sums") $(du -k "$work" | cut -f1)" >>job.log
rm -r "$work"
