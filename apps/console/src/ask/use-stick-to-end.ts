import { type RefCallback, useCallback, useRef } from 'react';

const NEAR_END_PIXELS = 40;

/** Keeps a box scrolled to its end as its one child grows, until the reader scrolls up. */
export function useStickToEnd(): { ref: RefCallback<HTMLElement>; toEnd: () => void } {
  const isStuck = useRef(true);
  const ref = useCallback((box: HTMLElement) => {
    let lastTop = 0;
    const growth = new ResizeObserver(() => isStuck.current && box.scrollTo({ top: box.scrollHeight }));
    growth.observe(box.firstElementChild as Element);
    function onScroll(): void {
      if (box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END_PIXELS) isStuck.current = true;
      else if (box.scrollTop < lastTop) isStuck.current = false;
      lastTop = box.scrollTop;
    }
    box.addEventListener('scroll', onScroll);
    return () => {
      growth.disconnect();
      box.removeEventListener('scroll', onScroll);
    };
  }, []);
  return { ref, toEnd: () => void (isStuck.current = true) };
}
