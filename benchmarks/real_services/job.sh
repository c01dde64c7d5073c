# A small backup job, with pipelines and children that end in any order.
. ./job.conf
work=$(mktemp -d -p tmp)
find documents -type f | sort | xargs sha256sum >"$work/sums" &
tar cf - documents | gzip >"$work/documents.tgz" &
wait
echo "$(date +%s) $(wc -l <"$work/sums") $(du -k "$work" | cut -f1)" >>logs/job.log
mv "$work/documents.tgz" "backups/documents-$today.tgz"
rm -r "$work"
